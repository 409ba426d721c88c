"""An importer for each corpus: from its files to recordings with labels."""
