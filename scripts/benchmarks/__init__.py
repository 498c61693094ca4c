"""Times gpuimg beside its peers. Each module in `rows` adds one operation's rows."""
