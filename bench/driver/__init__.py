"""Runs the workers and tabulates their reports, with the standard library only."""
