"""The page where people add and remove their own passkeys."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from approvals.config import passkeys as changes
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Passkey
from approvals.models.passkeys import LONGEST_NAME
from approvals.security import passkeys
from approvals.web.accounts import identities, links, sign_ins
from approvals.web.accounts.proofs import proof_in, wants_prompt


class NameForm(forms.Form):
    name = forms.CharField(
        max_length=LONGEST_NAME,
        widget=forms.TextInput({"autocomplete": "off"}),
        help_text="So that you can tell it from others, such as “Work laptop”.",
    )

    def clean_name(self) -> str:
        name = " ".join(self.cleaned_data["name"].split())
        if not name.isprintable():
            raise forms.ValidationError("A name cannot hold invisible characters.")
        return name


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    user = request.user
    assert isinstance(user, User)
    form = NameForm(request.POST if "name" in request.POST else None)
    response = problem = None
    if request.method == "POST":
        try:
            if not sign_ins.is_fresh(request):
                raise Forbidden("Nothing was changed, since your sign-in is no longer fresh.")
            response = _remove(request, user) if "remove" in request.POST else _add(request, user, form)
        except (Conflict, Forbidden, Invalid) as refusal:
            problem = refusal.message
    if response:
        return response
    if wants_prompt(request):  # with nothing to ask, the browser posts the form as it is, and is shown why
        return JsonResponse({})
    context = {
        "form": form,
        "problem": problem,
        "passkeys": Passkey.objects.filter(user=user),
        "host": passkeys.host(),
        "origin": None if passkeys.why_unavailable() else passkeys.origin(),
        "has_usable": passkeys.usable().filter(user=user).exists(),
        "why_not_addable": changes.why_not_addable(user),
        "is_fresh": sign_ins.is_fresh(request),
        "fresh_minutes": sign_ins.FRESH_FOR_S // 60,
        "signs_on": identities.signs_on(user),
    }
    return render(request, "accounts/passkeys.html", context)


def _add(request: HttpRequest, user: User, form: NameForm) -> HttpResponse | None:
    if why_not := changes.why_not_addable(user):
        raise Conflict(why_not)
    if not form.is_valid():
        return None
    if wants_prompt(request):
        return JsonResponse(passkeys.prompt(changes.adding(user)))
    if not (new := proof_in(request, "new_passkey")):
        raise Invalid("Your browser sent no passkey. Is JavaScript turned off?")
    name, session_key = form.cleaned_data["name"], request.session.session_key
    passkey = changes.add(user, name=name, new=new, existing=proof_in(request), session_key=session_key)
    messages.success(request, f"The passkey “{passkey}” is added.")
    return redirect(links.next_page(request) or "passkeys")


def _remove(request: HttpRequest, user: User) -> HttpResponse:
    own = {str(one.id): one for one in Passkey.objects.filter(user=user)}
    if not (passkey := own.get(request.POST["remove"])):
        raise Conflict("That passkey has been removed already.")
    if wants_prompt(request):
        return JsonResponse(passkeys.prompt(changes.removing(passkey)))
    changes.remove(passkey, existing=proof_in(request))
    messages.success(request, f"The passkey “{passkey}” is removed. You can delete it from your device too.")
    return redirect(request.get_full_path())
