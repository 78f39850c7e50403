"""Crowd flow: the arrivals at places, map cells or zones, and the moves between them."""

from wherenext.flow.backtesting import Backtest, backtest
from wherenext.flow.forecasting import Flow, forecast
from wherenext.flow.observing import observed
from wherenext.flow.settings import FlowSettings

__all__ = ["Backtest", "Flow", "FlowSettings", "backtest", "forecast", "observed"]
