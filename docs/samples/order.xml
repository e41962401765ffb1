<order xmlns="urn:example:shop" id="0042" placed="2024-03-08T23:30:00-05:00">
  <buyer country="NO">Fjord Supplies</buyer>
  <client>10.1.2.3</client>
  <express>1</express>
  <coupon/>
  <weight>N/A</weight>
  <line sku="A-1"><price>9.50</price><quantity>40</quantity><tag>rope</tag></line>
  <line sku="B-7"><price>250</price><quantity>2</quantity><tag>winch</tag></line>
  <limit>300</limit>
  <delivery lat="59.91" lon="10.75" from="23:55" until="00:25"/>
  <note>Leave the parcels at the harbour office.</note>
</order>
