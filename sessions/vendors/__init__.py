"""One module for each site, with its models and how to choose them. The selectors are in selectors.toml."""

from moorage.sessions.errors import SessionError
from moorage.sessions.vendors import chatgpt, gemini, grok
from moorage.sessions.vendors.vendor import Vendor

VENDORS = {vendor.site.name: vendor for vendor in (chatgpt.VENDOR, gemini.VENDOR, grok.VENDOR)}


def vendor_named(name: str | None) -> Vendor:
    if name is None or name not in VENDORS:
        raise SessionError("provider.runtime-disabled", f"The vendor {name!r} is unknown. Use {', '.join(VENDORS)}.")
    return VENDORS[name]
