"""How a cell is compiled."""
