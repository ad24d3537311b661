"""Saves quotes from pandas, and prices trades against the quote that stood when each was made."""

import pandas as pd
import ticksnap

quotes = pd.DataFrame(
    {"symbol": ["AAPL", "MSFT", "AAPL"], "bid": [170.10, 421.50, 170.12], "ask": [170.14, 421.56, 170.13]},
    index=pd.date_range("2024-03-25 09:30", periods=3, freq="s", tz="America/New_York"),
)
ticksnap.save_snapshot(quotes, "spreads", num_ticks=100, remove_snapshot_upon_start=True)

trades = pd.DataFrame({"symbol": ["AAPL", "AAPL"], "price": [170.14, 170.12], "at": quotes.index[1:]})
priced = ticksnap.join_with_snapshot(trades, "spreads", as_of="at").to_pandas()
print(priced.assign(paid_over_mid=priced.price - (priced.bid + priced.ask) / 2))
