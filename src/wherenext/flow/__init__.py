"""Crowd flow: how many arrivals to expect at each place or map cell, bin by bin."""

from wherenext.flow.arrivals import FlowSettings
from wherenext.flow.backtesting import Backtest, backtest
from wherenext.flow.forecasting import Flow, forecast

__all__ = ["Backtest", "Flow", "FlowSettings", "backtest", "forecast"]
