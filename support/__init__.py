"""What every part shares: errors, the cache, safe writes, parallel work, the graph builder."""
