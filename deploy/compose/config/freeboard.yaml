# The config of the profile `live`; docs/config.md has every key. The watcher reloads it when you save.
gates:
  node-loss: {survivesNodeLoss: true}
