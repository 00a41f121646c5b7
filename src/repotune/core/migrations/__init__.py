"""Every stored format with its upgrades. This is the only code that knows what earlier releases wrote.

An upgrade works on plain JSON and file names, never on today's classes, so that it stays right when those change.
"""
