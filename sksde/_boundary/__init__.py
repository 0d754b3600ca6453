"""Users' containers, dates and names, to and from numeric sequences."""
