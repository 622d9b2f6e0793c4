"""The command line. Modules here load with every command, so each imports what is heavy only where it is used."""
