"""Serving certificates and the CA behind them."""
