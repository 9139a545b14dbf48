"""Reading a report's page."""

import base64
import re


def extract_files(page):
    """The text of each file that `page` offers for download, by name."""
    links = re.findall(r'download="([^"]+)" href="data:[^"]+;base64,([^"]+)"', page)
    return {name: base64.b64decode(data).decode() for name, data in links}
