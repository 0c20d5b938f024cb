"""Turns a request into a plan of steps, and chooses what the schedule takes next. It never writes."""
