"""From a corpus and an extractor to a prepared corpus."""
