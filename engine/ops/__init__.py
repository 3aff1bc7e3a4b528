"""Operations on tensors, one file per family, each derivative directly under its forward."""
