<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>w-1</identifier><sender>weather@example.org</sender><status>Actual</status>
  <info>
    <event>Winter Storm Warning</event><severity>Severe</severity><expires>2024-01-09T21:00:00-08:00</expires>
    <description>Heavy snow and freezing rain above the pass.</description>
    <area>
      <polygon>38.0,-120.2 38.5,-120.0 38.4,-119.4 37.9,-119.6 38.0,-120.2</polygon>
      <geocode><valueName>SAME</valueName><value>006109</value></geocode>
      <geocode><valueName>UGC</valueName><value>CAZ069</value></geocode>
    </area>
  </info>
</alert>
<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>w-2</identifier><sender>weather@example.org</sender><status>Actual</status>
  <info>
    <event>Flood Watch</event><severity>Moderate</severity><expires>2024-01-10T02:00:00+00:00</expires>
    <description>Heavy overnight rain may flood low roads.</description>
    <area>
      <circle>38.6,-119.8 40</circle>
      <geocode><valueName>SAME</valueName><value>006003</value></geocode>
      <geocode><valueName>ZONE</valueName><value>006109</value></geocode>
    </area>
  </info>
</alert>
<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>w-3</identifier><sender>weather@example.org</sender><status>Test</status>
  <info>
    <event>Tornado Warning</event><severity>Extreme</severity><expires>2024-01-09T12:00:00-08:00</expires>
    <description>This is the monthly test.</description>
    <area>
      <geocode><valueName>SAME</valueName><value>041051</value></geocode>
    </area>
  </info>
</alert>
