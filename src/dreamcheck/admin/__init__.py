"""Installing, diagnosing and cleaning up dreamcheck itself."""
