"""What `import playground` gives to scripts and notebooks."""
