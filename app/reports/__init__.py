"""An answer as a page to read.

`keeping` holds on to what plots need and the JSON lacks. `describe` turns a request and its answer
into a `Report`, which names no medium. `html` draws that, and alone loads Matplotlib and Jinja.
"""

HTML = "text/html"
POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
