"""The same random jobs under Kueue alone and under reclaimd: docs/reference/differential.md."""
