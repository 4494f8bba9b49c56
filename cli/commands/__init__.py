"""The commands, grouped as in the help.

Every command loads all of these modules, so each imports what is slow only when it runs.
"""
