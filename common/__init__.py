"""What every other folder uses: errors, units, files, settings, plug-ins, events and RPC."""
