"""The real Pulumi, Flux's applier and kubectl in Argo CD's order, against the guard: `make conformance`."""
