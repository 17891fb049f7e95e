"""Turns data into SVG, HTML and matplotlib figures, in one palette."""
