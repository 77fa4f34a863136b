from django.urls import URLPattern, path

from approvals.models import Action, Run, Subject
from approvals.web.review import bulk, desk, files, lost_replies, subjects, welcome
from approvals.web.review.insights.views import insights
from approvals.web.review.standing import views as standing


def _pages_of(model: type[Subject]) -> list[URLPattern]:
    noun, route = model.noun, f"{model.noun}s/<uuid:subject_id>/"
    return [
        path(route, subjects.page, {"model": model}, name=noun),
        path(f"{route}activity/", subjects.activity, {"model": model}, name=f"{noun}_activity"),
        path(f"{route}respond/", subjects.respond, {"model": model}, name=f"{noun}_respond"),
        path(f"{route}respond/recorded/", lost_replies.recorded, {"model": model}),
    ]


urlpatterns = [
    path("", desk.queue, name="queue"),
    path("rows/", desk.rows, name="rows"),
    path("bulk/", bulk.bulk, name="bulk"),
    path("bulk/recorded/", bulk.recorded),
    *_pages_of(Action),
    path("actions/<uuid:subject_id>/check/", subjects.check, name="action_check"),
    path("actions/<uuid:subject_id>/assign/", subjects.assign, name="action_assign"),
    path("actions/<uuid:subject_id>/offer/", subjects.offer, name="action_offer"),
    path("files/<uuid:file_id>/", files.content, name="file"),
    path("files/<uuid:file_id>/view/", files.content, {"in_place": True}, name="file_view"),
    path("files/<uuid:file_id>/preview/", files.preview, name="file_preview"),
    *_pages_of(Run),
    path("standing/", standing.live, name="standing_approvals"),
    path("standing/<uuid:standing_id>/", standing.page, name="standing_approval"),
    path("standing/<uuid:standing_id>/revoke/", standing.revoke, name="standing_revoke"),
    path("insights/", insights, name="insights"),
    path("welcome/", welcome.welcome, name="welcome"),
    path("welcome/sample/", welcome.send_sample, name="send_sample"),
]
