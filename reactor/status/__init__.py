"""The ledger as people ask for it: filtered, forecast, and as a page."""
