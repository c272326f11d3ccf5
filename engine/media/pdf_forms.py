"""A PDF's form fields, which pdfium draws only once it has been set up to fill them in."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

TICKED = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
WRITTEN = (pdfium.FPDF_FORMFIELD_TEXTFIELD, pdfium.FPDF_FORMFIELD_COMBOBOX)
UNSEEN = pdfium.FPDF_ANNOT_FLAG_INVISIBLE | pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
SHOWS_CONTENT = re.compile(r"T[jJ]|Do|[)>]\s*['\"]")  # the operators that show text or another drawing


@contextmanager
def page_with_fields(
    document: Any, index: int, switched_off: Callable[[], list[int]] = list
) -> Iterator[tuple[Any, Any, str]]:
    """The page, the form environment that draws its fields, and the text that the file leaves to it to draw.

    `switched_off` gives the numbers of the annotations to hide, and is called only if one lies on a layer.
    No script can run, since the environment is given no JavaScript platform. pypdfium2's `init_forms` may give it
    one, and also passes over the fields of a document that lost its list of them in a merge.
    """
    settings = pdfium.FPDF_FORMFILLINFO(version=2, xfa_disabled=True)
    form = pdfium.FPDFDOC_InitFormFillEnvironment(document, settings)
    if not form:
        raise pypdfium2.PdfiumError("The form cannot be set up.")
    try:
        with closing(document[index]) as page:
            values = ""
            for number in range(pdfium.FPDFPage_GetAnnotCount(page)):
                annotation = pdfium.FPDFPage_GetAnnot(page, number)
                if pdfium.FPDFAnnot_HasKey(annotation, b"OC") and number in switched_off():
                    pdfium.FPDFAnnot_SetFlags(annotation, pdfium.FPDF_ANNOT_FLAG_HIDDEN)
                _show_value(form, annotation)
                values += _text_to_draw(form, annotation)
                pdfium.FPDFPage_CloseAnnot(annotation)
            pdfium.FORM_OnAfterLoadPage(page, form)  # this makes the appearances that are missing
            try:
                yield page, form, values
            finally:
                pdfium.FORM_OnBeforeClosePage(page, form)
    finally:
        pdfium.FPDFDOC_ExitFormFillEnvironment(form)


def _show_value(form: Any, field: Any) -> None:
    """Programs that fill in forms often set a field's value and leave its appearance as it was. Mended in memory."""
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, field)
    if kind in WRITTEN and _text(pdfium.FPDFAnnot_GetFormFieldValue, form, field):
        if not _shows_content(field):
            pdfium.FPDFAnnot_SetAP(field, pdfium.FPDF_ANNOT_APPEARANCEMODE_NORMAL, None)
    elif kind in TICKED:
        state, value = (_text(pdfium.FPDFAnnot_GetStringValue, field, key) for key in (b"AS", b"V"))
        if (state or value) in ("", "Off"):
            return
        if not pdfium.FPDFAnnot_HasKey(field, b"AP"):
            _set_state(field, "Yes")  # what pdfium calls the tick that it makes
        elif not state:
            _set_state(field, value)


def _shows_content(field: Any) -> bool:
    return bool(SHOWS_CONTENT.search(_text(pdfium.FPDFAnnot_GetAP, field, pdfium.FPDF_ANNOT_APPEARANCEMODE_NORMAL)))


def _text_to_draw(form: Any, field: Any) -> str:
    """What a field should show, if it has no appearance that does."""
    if pdfium.FPDFAnnot_GetFormFieldType(form, field) not in WRITTEN or _shows_content(field):
        return ""
    is_password = pdfium.FPDFAnnot_GetFormFieldFlags(form, field) & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD
    pdfium.FPDFAnnot_GetRect(field, box := pdfium.FS_RECTF())
    if is_password or pdfium.FPDFAnnot_GetFlags(field) & UNSEEN or box.left == box.right or box.top == box.bottom:
        return ""
    for option in range(pdfium.FPDFAnnot_GetOptionCount(form, field)):
        if pdfium.FPDFAnnot_IsOptionSelected(form, field, option):
            return _text(pdfium.FPDFAnnot_GetOptionLabel, form, field, option)
    return _text(pdfium.FPDFAnnot_GetFormFieldValue, form, field)


def _set_state(field: Any, state: str) -> None:
    encoded = ctypes.create_string_buffer(f"{state}\0".encode("utf-16-le"))
    pdfium.FPDFAnnot_SetStringValue(field, b"AS", ctypes.cast(encoded, pdfium.FPDF_WIDESTRING))


def _text(getter: Callable[..., int], *arguments: Any) -> str:
    """From one of pdfium's functions that first say how long their text is, and then write it in UTF-16."""
    buffer = ctypes.create_string_buffer(getter(*arguments, None, 0))
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(pdfium.FPDF_WCHAR)), len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
