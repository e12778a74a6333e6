"""The built image, as pods under a real kubelet: `make node-test`."""
