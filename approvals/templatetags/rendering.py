"""`approvals.web.rendering` as filters. All but `plain` give elements, so none belongs in an attribute."""

from django import template
from django.template.defaultfilters import stringfilter

from approvals.web import rendering

register = template.Library()

register.filter("text", stringfilter(rendering.text))
register.filter("plain", stringfilter(rendering.plain))
register.filter("block", stringfilter(rendering.block))
register.filter("link", stringfilter(rendering.link))
register.filter("diff", rendering.diff)
register.filter("preview", rendering.preview)
register.filter("fields", rendering.fields)
register.filter("transcript", rendering.transcript)
register.filter("concerns", rendering.concerns)
