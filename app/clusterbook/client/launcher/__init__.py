"""What a starting task does: it finds who it is, holds its port, answers the roll call, runs its program."""
