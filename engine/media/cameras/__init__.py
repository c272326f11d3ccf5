"""Frames as they come: from a stream, a snapshot address, a folder, a local camera or a recording."""
