"""Imports the data of other memory tools, with one module for each tool. That data is only ever read."""
