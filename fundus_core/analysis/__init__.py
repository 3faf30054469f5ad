"""From a folder of photographs to masks, a table and a report."""
