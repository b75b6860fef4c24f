"""Many subjects into a store."""
