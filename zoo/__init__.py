"""The model zoo: many architectures, small, through every exporter. See docs/zoo.md."""
