"""From night to night."""
