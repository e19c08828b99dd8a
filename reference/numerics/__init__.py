"""What the top level computes with: the compiled tilt, grams, Krylov methods and checks of input."""
