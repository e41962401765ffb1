<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>s-1</identifier><sender>weather@example.org</sender><sent>2026-01-09T06:00:00+00:00</sent>
  <status>Actual</status><msgType>Alert</msgType>
  <info>
    <event>Storm Watch</event><expires>2126-01-10T06:00:00+00:00</expires>
    <area><polygon>47,-62 48,-62 48,-61 47,-61 47,-62</polygon></area>
  </info>
</alert>
<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>s-2</identifier><sender>weather@example.org</sender><sent>2026-01-09T09:00:00+00:00</sent>
  <status>Actual</status><msgType>Update</msgType>
  <references>weather@example.org,s-1,2026-01-09T06:00:00+00:00</references>
  <info>
    <event>Storm Warning</event><expires>2126-01-10T06:00:00+00:00</expires>
    <area><circle>47.4,-61.8 30</circle></area>
  </info>
</alert>
<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>f-1</identifier><sender>weather@example.org</sender><sent>2026-01-09T09:30:00+00:00</sent>
  <status>Actual</status><msgType>Alert</msgType>
  <info>
    <event>Fog Advisory</event><expires>2126-01-09T12:00:00+00:00</expires>
    <area><circle>47.5,-61.7 10</circle></area>
  </info>
</alert>
<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>f-2</identifier><sender>weather@example.org</sender><sent>2026-01-09T10:00:00+00:00</sent>
  <status>Actual</status><msgType>Cancel</msgType>
  <references>weather@example.org,f-1,2026-01-09T09:30:00+00:00</references>
</alert>
<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>i-1</identifier><sender>weather@example.org</sender><sent>2026-01-09T10:15:00+00:00</sent>
  <status>Actual</status><msgType>Alert</msgType>
  <info>
    <event>Ice Warning</event><expires>2026-01-09T11:00:00+00:00</expires>
    <area><circle>47.5,-61.7 50</circle></area>
  </info>
</alert>
