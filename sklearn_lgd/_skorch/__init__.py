"""The only package that reads or patches the internals of a skorch net."""
