"""JSON Schemas of both file formats. `python -m mrclab.drills.schema` renews the published ones."""

import json
from pathlib import Path

from mrclab.common.document import json_schema
from mrclab.drills.spec.format import Drill
from mrclab.topo.fabric import Fabric

PUBLISHED = Path(__file__).resolve().parent / "schemas"


def schema_text(kind: str) -> str:
    """Of a `fabric` file or a `drill` file."""
    schema = fabric = json_schema(Fabric)
    fabric["description"] = fabric["description"].splitlines()[0]  # the rest is for Python
    if kind == "drill":
        schema = json_schema(Drill)
        del fabric["$schema"]
        schema["$defs"] |= fabric.pop("$defs") | {"Fabric": fabric}
        schema["properties"]["fabric"]["anyOf"] = [{"type": "string"}, {"$ref": "#/$defs/Fabric"}]
    return json.dumps(schema, indent=2) + "\n"


if __name__ == "__main__":
    for name in "fabric", "drill":
        (PUBLISHED / f"{name}.schema.json").write_text(schema_text(name))
