"""Decision logic, without I/O or a clock."""
