"""How well the table's measurements repeat, and agree with references."""
