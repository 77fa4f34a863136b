from django.urls import path

from approvals.operations import metrics

urlpatterns = [path("metrics", metrics.scrape, name="metrics")]
