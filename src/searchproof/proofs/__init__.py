"""The proofs. Each command is a function from its settings to a `Report`; none imports another."""
