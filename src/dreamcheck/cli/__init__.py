"""The command line. Each module holds a group of commands: their options, one call each, and their text output."""
