"""Tables with named columns, and the numbers and times in their cells."""
