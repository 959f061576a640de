"""The commands: one thin module each. Installed as `texkit_tools`."""
