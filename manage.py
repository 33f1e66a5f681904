#!/usr/bin/env python
from captionlab import main

if __name__ == "__main__":
    main()
