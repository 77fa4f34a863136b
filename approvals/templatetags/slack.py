from django import template
from django.conf import settings

register = template.Library()


@register.simple_tag
def slack_is_set_up() -> bool:
    return settings.HITL_SLACK_ENABLED
