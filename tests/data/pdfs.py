"""Writes small PDFs from their pages' operators."""

SCAN, LOGO = "q 600 0 0 800 0 0 cm /Picture Do Q ", "q 60 0 0 60 9 9 cm /Picture Do Q "


def typed(*lines):
    return "BT /F 9 Tf 12 TL 50 700 Td " + " T* ".join(f"({line}) Tj" for line in lines) + " ET "


def _stream(body, entries=""):
    return f"<<{entries}/Length {len(body)}>>\nstream\n{body}\nendstream"


def pdf(*pages, notes="", letters="", catalog=""):
    """`letters` maps the font's codes to Unicode, and `notes` are each page's annotations."""
    kids = " ".join(f"{6 + 2 * place} 0 R" for place in range(len(pages)))
    unicode = "/ToUnicode 5 0 R" if letters else ""
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 600 800]>>",
        f"<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding{unicode}>>",
        _stream("x", "/Subtype/Image/Width 1/Height 1/BitsPerComponent 8/ColorSpace/DeviceGray"),
        _stream(f"{letters.count('<') // 2} beginbfchar\n{letters}\nendbfchar"),
    ]
    for page in pages:
        entries = f"/Resources<</Font<</F 3 0 R>>/XObject<</Picture 4 0 R>>>>/Annots[{notes}]"
        objects += [f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R{entries}>>"]
        objects += [_stream(page)]
    body, index = "%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + index + trailer).encode()
