"""The one road: request -> plan -> pick -> verify -> publish -> result."""
