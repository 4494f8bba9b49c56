"""Measurements of speed, scale and behaviour. From the checkout: `python -m bench --help`."""
