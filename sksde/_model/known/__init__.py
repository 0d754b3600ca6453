"""The parts of a model whose equation the user wrote."""
