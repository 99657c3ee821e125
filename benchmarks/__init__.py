"""Speed, memory and accuracy beside other libraries. See docs/performance.md."""
