"""The sources of evidence on a cell's true value, and the one step that combines them.

Each source is a file, and serves tags, classes and votes alike. ``base`` says what a source sees and gives,
and ``combine`` lists the sources.
"""
